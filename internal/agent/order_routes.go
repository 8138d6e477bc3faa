package agent

import "net/http"

// routeOrders adds the routes of recover and restore.
func (a *Agent) routeOrders(mux *http.ServeMux) {
	mux.Handle("POST "+previewPath, a.forRoot(answer(a, a.preview)))
	mux.Handle("POST "+uploadPath, a.forRoot(http.HandlerFunc(a.receiveUpload)))
	mux.Handle("POST "+orderPath, a.forRoot(answer(a, a.carryOut)))
}
