"""The tree-based scan statistic: which branches of a hierarchy hold more cases than by chance."""

from pasc_omop.methods.tree_scan.counts import scan_counts
from pasc_omop.methods.tree_scan.hierarchy import Hierarchy
from pasc_omop.methods.tree_scan.persons import RolledUp, scan_persons

__all__ = ["Hierarchy", "RolledUp", "scan_counts", "scan_persons"]
