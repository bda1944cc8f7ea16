# trainer --config=configs/shakespeare.yaml --data=input.txt
# The next character. input.txt is data/tinyshakespeare/input.txt of github.com/karpathy/char-rnn.
# Expect a validation loss of about 1.5.
task: language_model
tokenizer: char
model: lstm
test_fraction: 0  # so the last tenth validates and all the rest trains, as is usual for this text
