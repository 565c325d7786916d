"""A cohort's classes, profiled and set beside another cohort's (Jing et al. 2024)."""
