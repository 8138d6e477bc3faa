package server

import (
	"context"
	"time"

	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushTimeout is how long a stop waits for the collector to take the last spans.
const flushTimeout = time.Second

// startTracing acts on the --distributed-tracing-* flags.
func startTracing(ctx context.Context, config *embed.Config) (options []otelgrpc.Option, stop func(), err error) {
	collector, err := otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(config.DistributedTracingAddress), otlptracegrpc.WithInsecure())
	if err != nil {
		return nil, nil, err
	}
	service := []attribute.KeyValue{attribute.String("service.name", config.DistributedTracingServiceName)}
	if id := config.DistributedTracingServiceInstanceID; id != "" {
		service = append(service, attribute.String("service.instance.id", id))
	}
	// A request that its client samples is traced whatever the rate.
	sampler := trace.ParentBased(trace.TraceIDRatioBased(float64(config.DistributedTracingSamplingRatePerMillion) / 1e6))
	provider := trace.NewTracerProvider(trace.WithSampler(sampler), trace.WithResource(resource.NewSchemaless(service...)), trace.WithBatcher(collector))
	traceutil.Init(provider)
	headers := propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	return []otelgrpc.Option{otelgrpc.WithTracerProvider(provider), otelgrpc.WithPropagators(headers)}, func() {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // only spans are lost
	}, nil
}
