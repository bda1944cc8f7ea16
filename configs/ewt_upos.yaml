# trainer --config=configs/ewt_upos.yaml --data=FOLDER
# Parts of speech. FOLDER holds the three .conllu files of github.com/UniversalDependencies/UD_English-EWT.
task: tagging
target: upos
model: lstm
