"""The running worker: it starts the loops of the other folders, and watches over them."""
