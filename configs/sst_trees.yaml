# trainer --config=configs/sst_trees.yaml --data=FOLDER
# Five classes of sentiment at every node. FOLDER holds train.txt, dev.txt and test.txt of the Stanford Sentiment
# Treebank (Socher et al. 2013), from trainDevTestTrees_PTB.zip at nlp.stanford.edu/sentiment.
# Expect about 45% of the test roots right.
model: tree_lstm
