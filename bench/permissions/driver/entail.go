package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/gorilla/websocket"
)

const (
	checkQuery = `?can($user, "read", $document)`
	listQuery  = `?can($user, "read", Item), starts_with(Item, "document:") = true`
	patience   = time.Minute
)

type request struct {
	Type    string            `json:"type,omitempty"`
	APIKey  string            `json:"api_key,omitempty"`
	Program string            `json:"program,omitempty"`
	Name    string            `json:"name,omitempty"`
	Query   string            `json:"query,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
	Queries []request         `json:"queries,omitempty"`
}

type frame struct {
	Type                      string
	Errors                    []any
	Truncated                 bool
	Rows, Inserted, Retracted [][]string
	Results                   []frame
}

type socket struct{ *websocket.Conn }

// The watcher has its own connection, as a user's page would.
type entail struct{ asker, watcher socket }

func decode(text []byte) (decoded frame) {
	check(json.Unmarshal(text, &decoded))
	if decoded.Type == "error" || decoded.Type == "auth_error" || len(decoded.Errors) > 0 || decoded.Truncated {
		fail(fmt.Sprintf("Entail says %.500s", text))
	}
	return decoded
}

func (s socket) receive() []byte {
	check(s.SetReadDeadline(time.Now().Add(patience)))
	_, text, err := s.ReadMessage()
	check(err)
	return text
}

func (s socket) call(r request) []byte {
	check(s.WriteJSON(r))
	return s.receive()
}

func dial(job Job) socket {
	dialer := websocket.Dialer{ReadBufferSize: 1 << 16, WriteBufferSize: 1 << 16}
	connection, _, err := dialer.Dial(job.Address+"?notify=none", nil)
	check(err)
	s := socket{connection}
	decode(s.call(request{Type: "authenticate", APIKey: job.Key}))
	return s
}

func connectEntail(job Job) Client { return entail{dial(job), dial(job)} }

func execute(program string, params map[string]string) request {
	return request{Type: "execute", Program: program, Params: params}
}

func checkParams(question Question) map[string]string {
	return map[string]string{"user": question.User, "document": question.Document}
}

func (e entail) Check(questions []Question) Answers {
	if len(questions) == 1 {
		text := e.asker.call(execute(checkQuery, checkParams(questions[0])))
		return func() []any { return []any{len(decode(text).Rows) == 1} }
	}
	read := request{Type: "read"}
	for i, question := range questions {
		read.Queries = append(read.Queries, request{Name: strconv.Itoa(i), Query: checkQuery, Params: checkParams(question)})
	}
	text := e.asker.call(read)
	return func() (answers []any) {
		for _, result := range decode(text).Results {
			answers = append(answers, len(result.Rows) == 1)
		}
		return answers
	}
}

func hasMore(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`{"type":"result_start"`)) || bytes.HasPrefix(text, []byte(`{"type":"result_chunk"`))
}

func (e entail) List(question Question) Answers {
	texts := [][]byte{e.asker.call(execute(listQuery, map[string]string{"user": question.User}))}
	for hasMore(texts[len(texts)-1]) {
		texts = append(texts, e.asker.receive())
	}
	return func() []any {
		documents := []string{}
		for _, text := range texts {
			for _, row := range decode(text).Rows {
				documents = append(documents, row[len(row)-1])
			}
		}
		return []any{documents}
	}
}

func (e entail) Revoke(question Question) (took time.Duration, allowed [3]bool) {
	membership := map[string]string{"user": question.User, "group": question.Group}
	rows := len(decode(e.watcher.call(execute(".subscribe right "+checkQuery, checkParams(question)))).Rows)
	allowed[0] = rows == 1
	// Gives the time of the delta. The writer's own reply is read after it.
	write := func(program string) time.Duration {
		began := time.Now()
		check(e.asker.WriteJSON(execute(program, membership)))
		text := e.watcher.receive()
		elapsed := time.Since(began)
		decode(e.asker.receive())
		delta := decode(text)
		rows += len(delta.Inserted) - len(delta.Retracted)
		return elapsed
	}
	took = write("-member($user, $group)")
	allowed[1] = rows != 0
	write("+member($user, $group)")
	allowed[2] = rows == 1
	decode(e.watcher.call(execute(".unsubscribe right", nil)))
	return took, allowed
}
