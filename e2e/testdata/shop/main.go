// Command shop is a service for the tests of probes and queries. It is always healthy. Its
// page shows BUILD, and is an error if that is "broken". It counts its answers for Prometheus.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
)

func main() {
	build := os.Getenv("BUILD")
	var served, errors atomic.Int64
	http.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { os.Exit(1) })
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		id := os.Getenv("NOMAD_ALLOC_ID")
		fmt.Fprintf(w, "http_requests_total{alloc_id=%q,code=\"200\"} %d\n", id, served.Load())
		fmt.Fprintf(w, "http_requests_total{alloc_id=%q,code=\"500\"} %d\n", id, errors.Load())
	})
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		if build == "broken" {
			errors.Add(1)
			http.Error(w, "::error::the database has no such column", http.StatusInternalServerError)
			return
		}
		served.Add(1)
		fmt.Fprintln(w, "this is build", build)
	})
	log.Fatal(http.ListenAndServe(os.Getenv("NOMAD_ADDR_http"), nil))
}
