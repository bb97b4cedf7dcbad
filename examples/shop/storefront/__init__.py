"""An application that uses the shop's API, through the client in `shop_api`."""
