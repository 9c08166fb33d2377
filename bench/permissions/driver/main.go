// The client of both servers in the permissions benchmark. It reads one job as JSON, sends its requests, and
// prints their times and answers. It does not know the right answers: its caller checks them.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Question has a user; for a check, a document too; and for a revocation, the group that the user leaves.
type Question struct{ User, Document, Group string }

type Job struct {
	Server, Address string
	Key             string // Entail's API key, or the id of OpenFGA's store.
	Kind            string // load, check, list or revoke
	Questions       []Question
	Clients, Batch  int
	Secs            float64 // No request starts after this.
	Model           string
	Tuples          [][3]string // user, relation, object
}

// Answers gives one answer for each question of a request. It is called after the clock has stopped.
type Answers func() []any

// A Client has its own connection, and one request open at a time.
type Client interface {
	Check(questions []Question) Answers
	List(question Question) Answers
	// Revoke ends a membership, and restores it. It gives the time until the loss was known, and whether the
	// user could read before, between and after.
	Revoke(question Question) (time.Duration, [3]bool)
}

type Outcome struct {
	LatenciesNs   []time.Duration // One for each request. The requests sent are always the first ones.
	Answers       []any
	Secs, CPUSecs float64
}

func fail(reason any) {
	fmt.Fprintln(os.Stderr, "FAILED:", reason)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func cpuSecs() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func send(client Client, kind string, questions []Question) (time.Duration, Answers) {
	began := time.Now()
	var answers Answers
	switch kind {
	case "check":
		answers = client.Check(questions)
	case "list":
		answers = client.List(questions[0])
	case "revoke":
		took, allowed := client.Revoke(questions[0])
		return took, func() []any { return []any{allowed} }
	default:
		fail("no job is called " + kind)
	}
	return time.Since(began), answers
}

func run(job Job, connect func(Job) Client) Outcome {
	requests := slices.Collect(slices.Chunk(job.Questions, job.Batch))
	latencies, answers := make([]time.Duration, len(requests)), make([]Answers, len(requests))
	clients := make([]Client, job.Clients)
	for i := range clients {
		clients[i] = connect(job)
	}

	var taken atomic.Int64
	var running sync.WaitGroup
	began, cpuBefore := time.Now(), cpuSecs()
	for _, client := range clients {
		running.Go(func() {
			for time.Since(began).Seconds() < job.Secs {
				next := int(taken.Add(1)) - 1
				if next >= len(requests) {
					return
				}
				latencies[next], answers[next] = send(client, job.Kind, requests[next])
			}
		})
	}
	running.Wait()

	sent := min(int(taken.Load()), len(requests))
	outcome := Outcome{LatenciesNs: latencies[:sent], Secs: time.Since(began).Seconds(), CPUSecs: cpuSecs() - cpuBefore}
	for _, decode := range answers[:sent] {
		outcome.Answers = append(outcome.Answers, decode()...)
	}
	return outcome
}

func main() {
	var job Job
	check(json.NewDecoder(os.Stdin).Decode(&job))
	var outcome Outcome
	switch {
	case job.Server == "entail":
		outcome = run(job, connectEntail)
	case job.Kind == "load":
		outcome.Answers = []any{loadOpenFGA(job)}
	default:
		outcome = run(job, connectOpenFGA)
	}
	check(json.NewEncoder(os.Stdout).Encode(outcome))
}
