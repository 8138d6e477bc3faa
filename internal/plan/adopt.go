package plan

// Adoption is what a host knows of data that stock etcd wrote (rule 8).
type Adoption struct{}

// Adopt prepares stock data for its first start.
type Adopt struct{ action }

func (Adopt) String() string { return "keep a copy of the stock data" }

// beforeAdopting returns what must come before etcd starts on this disk, if anything.
func (o Observation) beforeAdopting() (Decision, bool) { return Decision{}, false }
