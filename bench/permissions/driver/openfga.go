package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	fga "github.com/openfga/api/proto/openfga/v1"
	"github.com/openfga/language/pkg/go/transformer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	tuplesPerWrite = 100 // The most that OpenFGA takes by default.
	maxReplyBytes  = 1 << 28
)

var background = context.Background()

// Requests name the model, which saves the server from looking up the latest.
type openFGA struct {
	service      fga.OpenFGAServiceClient
	store, model string
}

func dialOpenFGA(job Job) fga.OpenFGAServiceClient {
	return fga.NewOpenFGAServiceClient(must(grpc.NewClient(job.Address, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))))
}

// loadOpenFGA makes a store, and gives its id.
func loadOpenFGA(job Job) string {
	o := openFGA{service: dialOpenFGA(job)}
	o.store = must(o.service.CreateStore(background, &fga.CreateStoreRequest{Name: "drive"})).Id
	model := must(transformer.TransformDSLToProto(job.Model))
	o.model = must(o.service.WriteAuthorizationModel(background, &fga.WriteAuthorizationModelRequest{
		StoreId: o.store, SchemaVersion: model.SchemaVersion, TypeDefinitions: model.TypeDefinitions,
	})).AuthorizationModelId
	for tuples := range slices.Chunk(job.Tuples, tuplesPerWrite) {
		o.insert(tuples...)
	}
	return o.store
}

func connectOpenFGA(job Job) Client {
	o := openFGA{service: dialOpenFGA(job), store: job.Key}
	models := must(o.service.ReadAuthorizationModels(background, &fga.ReadAuthorizationModelsRequest{StoreId: o.store}))
	o.model = models.AuthorizationModels[0].Id
	return o
}

func (o openFGA) insert(tuples ...[3]string) {
	writes := &fga.WriteRequestWrites{}
	for _, tuple := range tuples {
		writes.TupleKeys = append(writes.TupleKeys, &fga.TupleKey{User: tuple[0], Relation: tuple[1], Object: tuple[2]})
	}
	must(o.service.Write(background, &fga.WriteRequest{StoreId: o.store, AuthorizationModelId: o.model, Writes: writes}))
}

func readerKey(question Question) *fga.CheckRequestTupleKey {
	return &fga.CheckRequestTupleKey{User: question.User, Relation: "reader", Object: question.Document}
}

func (o openFGA) allows(question Question, consistency fga.ConsistencyPreference) bool {
	return must(o.service.Check(background, &fga.CheckRequest{
		StoreId: o.store, AuthorizationModelId: o.model, TupleKey: readerKey(question), Consistency: consistency,
	})).Allowed
}

func (o openFGA) Check(questions []Question) Answers {
	if len(questions) == 1 {
		allowed := o.allows(questions[0], fga.ConsistencyPreference_MINIMIZE_LATENCY)
		return func() []any { return []any{allowed} }
	}
	batch := &fga.BatchCheckRequest{StoreId: o.store, AuthorizationModelId: o.model}
	for i, question := range questions {
		batch.Checks = append(batch.Checks, &fga.BatchCheckItem{TupleKey: readerKey(question), CorrelationId: strconv.Itoa(i)})
	}
	results := must(o.service.BatchCheck(background, batch)).Result
	return func() (answers []any) {
		for _, item := range batch.Checks {
			result := results[item.CorrelationId]
			if result == nil || result.GetError() != nil {
				fail("a check of OpenFGA's has no answer: " + result.String())
			}
			answers = append(answers, result.GetAllowed())
		}
		return answers
	}
}

func (o openFGA) List(question Question) Answers {
	reply := must(o.service.ListObjects(background, &fga.ListObjectsRequest{
		StoreId: o.store, AuthorizationModelId: o.model, User: question.User, Relation: "reader", Type: "document",
	}))
	return func() []any { return []any{append([]string{}, reply.Objects...)} }
}

// OpenFGA pushes nothing, so this times the best that polling could do: one check, sent as the write returns.
func (o openFGA) Revoke(question Question) (took time.Duration, allowed [3]bool) {
	const uncached = fga.ConsistencyPreference_HIGHER_CONSISTENCY
	allowed[0] = o.allows(question, uncached)
	membership := &fga.TupleKeyWithoutCondition{User: question.User, Relation: "member", Object: question.Group}
	began := time.Now()
	must(o.service.Write(background, &fga.WriteRequest{
		StoreId: o.store, AuthorizationModelId: o.model,
		Deletes: &fga.WriteRequestDeletes{TupleKeys: []*fga.TupleKeyWithoutCondition{membership}},
	}))
	allowed[1] = o.allows(question, uncached)
	took = time.Since(began)
	o.insert([3]string{question.User, "member", question.Group})
	allowed[2] = o.allows(question, uncached)
	return took, allowed
}
