"""The programs that kubefold's worker is compared with. They import nothing of kubefold."""
