# python -m scripts.sequence_tables multi30k FOLDER multi30k
# trainer --config=configs/multi30k.yaml --data=multi30k
# English to German. FOLDER is data/task1/raw of github.com/multi30k/dataset (Elliott et al. 2016).
# Expect a BLEU of about 32.
target: german
hidden_units: 192
min_token_count: 3  # the output layer is most of the work
epochs: 4
best_metric: bleu
