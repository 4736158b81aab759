"""Budgets, and the caps that hold captured calls to the enforced ones."""
