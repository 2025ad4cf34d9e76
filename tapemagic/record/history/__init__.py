"""The history of each eager tensor."""
