"""Any job over any grid."""
