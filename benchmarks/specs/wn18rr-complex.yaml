model: complex
dim: 2000
epochs: 40
params: {loss: softmax, batch_size: 1000, n3: 0.1, relation_weight: 0.05}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
