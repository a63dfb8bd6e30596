"""How objects stand to one another: roles, owners, numbers and sides."""
