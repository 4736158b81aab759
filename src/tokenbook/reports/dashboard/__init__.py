"""Priced and labelled rows, fine enough that a page answers any range or filter by adding some of them up."""
