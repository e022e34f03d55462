"""What a rule is: syntax, file formats, and the kernels that ground it."""
