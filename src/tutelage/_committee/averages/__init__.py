"""A rule's Gaussian averages and the error: exact forms, quadrature and sampling."""
