"""The coupled multi-task multi-class model of Skolidis and Sanguinetti (2012).

Numbers in brackets are the paper's equations.
"""
