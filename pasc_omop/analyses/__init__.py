"""Analyses of any cohort across sites: `profiles` of its latent classes, and `effects` in each.

An analysis has a site's part, which has a database, and a coordinator's part, which never does. The
coordinator asks for named arrays and is given their sum over the sites, whether those are in this
process or behind a folder.
"""
