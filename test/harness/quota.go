package harness

import (
	"fmt"
)

// A few large values fill the tiny quota.
const (
	TinyQuota = 16 << 20
	LargeSize = 128 << 10
)

// TinyQuotaFlag sets the quota to TinyQuota.
var TinyQuotaFlag = fmt.Sprint("--quota-backend-bytes=", TinyQuota)

// LargeValue returns a value of LargeSize bytes that ends in i.
func LargeValue(i int) string { return fmt.Sprintf("%*d", LargeSize, i) }
