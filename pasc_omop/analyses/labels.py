"""Names for readers that both paediatric studies use."""

ALL_SITES = "All sites"
#: In the order of the levels that child_age_group and ethnic_group give in SQL.
AGE_GROUPS = ("Under 5", "5 to 11", "12 to 15", "16 or over")
ETHNIC_GROUPS = ("White, not Hispanic", "Black, not Hispanic", "Hispanic", "Other or unknown")
