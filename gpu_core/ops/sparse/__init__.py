"""The product of a sparse matrix and a dense table (SpMM), on both back ends."""
