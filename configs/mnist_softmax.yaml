# trainer --config=configs/mnist_softmax.yaml
# The classic one-layer perceptron. Test accuracy: about 92%.
data: mnist
standardize: false  # pixels in [0, 1]
model: softmax
initializer: zeros
optimizer: sgd
learning_rate: 0.003  # small, because the loss is summed over the batch
loss_reduction: sum
label_smoothing: 0
calibrate: false
lr_schedule: constant
moving_average_decay: 0
batch_size: 100
max_steps: 1000
eval_every: 1000
test_every: 100
