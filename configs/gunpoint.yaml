# trainer --config=configs/gunpoint.yaml --data=GunPoint_TRAIN.txt --test_data=GunPoint_TEST.txt
# Series of 150 steps, one per row, from the UCR Time Series Classification Archive.
# Expect about 96% test accuracy.
target: 1
model: cnn
