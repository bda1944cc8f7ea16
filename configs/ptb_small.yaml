# trainer --config=configs/ptb_small.yaml --data=FOLDER
# The "small" word model of Zaremba et al. 2014, as TensorFlow's ptb_word_lm.py trained it.
# FOLDER holds ptb.train.txt, ptb.valid.txt and ptb.test.txt: the Penn Treebank as prepared by Tomas Mikolov,
# in simple-examples.tgz from his RNNLM toolkit.
# Expect a test perplexity of about 115.
task: language_model
tokenizer: space
min_token_count: 1
model: lstm
hidden_units: [200, 200]
embedding_size: 200
dropout: 0
initializer: uniform:minval=-0.1,maxval=0.1
bias_initializer: uniform:minval=-0.1,maxval=0.1
batch_size: 20
sequence_length: 20
epochs: 13
optimizer: sgd
# The original sums over time and averages over the 20 rows, at a rate of 1 and a clip of 5. This is the same.
loss_reduction: sum
learning_rate: 0.05
clip_norm: 100
lr_schedule: piecewise  # halved after each epoch of 2,324 steps, from the fourth on
lr_boundaries: [9295, 11619, 13943, 16267, 18591, 20915, 23239, 25563, 27887]
decay_rate: 0.5
moving_average_decay: 0
