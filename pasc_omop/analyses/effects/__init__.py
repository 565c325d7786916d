"""An exposure's effects at each site, in each latent class of a cohort (Wu et al. 2024)."""
