model: quate
dim: 1000
epochs: 20
params: {loss: softmax, batch_size: 1000, n3: 0.15}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
