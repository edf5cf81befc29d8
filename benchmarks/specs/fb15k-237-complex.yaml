model: complex
dim: 2000
epochs: 100
params: {loss: softmax, batch_size: 1000, n3: 0.05, relation_weight: 4}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
