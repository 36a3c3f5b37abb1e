"""mendloop corrects failures before they trouble a person."""
