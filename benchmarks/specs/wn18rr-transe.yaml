model: transe
dim: 256
epochs: 80
params: {loss: sampled_softmax, batch_size: 2048, negatives: 1024, init_scale: 0.01, spare_source: true}
optimizer: {name: row_adagrad, lr: 0.1, schedule: linear}
evaluate: {patience: 20}
