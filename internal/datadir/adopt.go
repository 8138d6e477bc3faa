package datadir

// Stock is what matters about a directory that stock etcd wrote.
type Stock struct{}

// inspectStock is called for an intact directory, once its record has been read.
func (d *Dir) inspectStock(Contents) (Stock, error) { return Stock{}, nil }
