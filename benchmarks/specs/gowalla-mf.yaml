model: mf
epochs: 40
params: {popularity: 0.4}
