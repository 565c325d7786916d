"""Training, scoring and evaluating any phenotype. `phenotype.Phenotype` says what one gives."""
