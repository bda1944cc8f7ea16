# trainer --config=configs/ewt_upos.yaml --data=FOLDER
# Parts of speech. FOLDER holds the three .conllu files of github.com/UniversalDependencies/UD_English-EWT.
# Expect about 95% of the test words right.
task: tagging
target: upos
model: lstm
