"""What a fit returns, and how it predicts, draws and saves."""
