model: transe
dim: 512
epochs: 24
params: {loss: softmax, batch_size: 1000, init_scale: 0.05}
optimizer: {name: adagrad, lr: 0.08, schedule: linear}
evaluate: {patience: 20}
