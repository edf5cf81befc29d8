model: simple
dim: 1000
epochs: 30
params: {loss: softmax, batch_size: 1000, n3: 0.05, relation_weight: 0.5, dropout: 0.3}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
