"""The vocabulary: records, money, queries and errors. Imports nothing else of ours."""
