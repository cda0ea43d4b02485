"""`bisect`: the place in an order of configs or kernels at which a loss begins."""
