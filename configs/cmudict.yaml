# python -m scripts.sequence_tables cmudict cmudict.dict cmudict.tsv
# trainer --config=configs/cmudict.yaml --data=cmudict.tsv
# A word's letters to its phonemes. The word error is 1 - exact_match.
# cmudict.dict is the CMU Pronouncing Dictionary, from github.com/cmusphinx/cmudict.
# Expect about a word error of 32%.
target: phonemes
task: seq2seq
tokenizer: char
target_tokenizer: space
hidden_units: 256
embedding_size: 64
dropout: 0.1
epochs: 5
eval_every: 2000  # each evaluation decodes 12,000 words
best_metric: exact_match
