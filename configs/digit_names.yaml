# python -m scripts.sequence_tables digits mnist digits.npz
# trainer --config=configs/digit_names.yaml --data=digits.npz
# One to many: an MNIST digit's image to its name, letter by letter.
# Expect about 98% exact match.
task: seq2seq
hidden_units: 64
embedding_size: 16
dropout: 0
learning_rate: 0.01
epochs: 2
