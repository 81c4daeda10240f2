"""The experiments of Skolidis and Sanguinetti (2012), for their model and for the default one."""
