// Package suite pins etcd's end-to-end tests, and the stock programs that they run.
package suite

import _ "go.etcd.io/etcd/tests/v3/e2e" // for go.mod alone
