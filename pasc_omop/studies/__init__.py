"""Each paper: its cohort, variables, settings and page. No study imports another."""
