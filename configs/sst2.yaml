# trainer --config=configs/sst2.yaml --data=FOLDER
# A sentence's sentiment. FOLDER holds train.tsv, dev.tsv and test.tsv, each a sentence and 0 or 1: the binary
# sentences of the Stanford Sentiment Treebank (Socher et al. 2013), from nlp.stanford.edu/sentiment.
# Expect about 82% test accuracy.
target: 2
model: lstm
bidirectional: true
