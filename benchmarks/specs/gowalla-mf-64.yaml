model: mf
dim: 64
epochs: 60
params: {popularity: 0.45}
