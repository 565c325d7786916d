"""What the studies that run across sites share.

A study has a site's part, which has a database, and a coordinator's part, which never does. The
coordinator asks for named arrays and is given their sum over the sites, whether those are in this
process or behind a folder.
"""
