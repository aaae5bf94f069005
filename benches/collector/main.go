// The OpenTelemetry Collector as a peer: entries in from a file or Kafka, counts by cause out.
package main

import (
	"log"

	"github.com/open-telemetry/opentelemetry-collector-contrib/connector/countconnector"
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/groupbyattrsprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/filelogreceiver"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/service/telemetry"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	parts := otelcol.Factories{
		Receivers: must(otelcol.MakeFactoryMap(filelogreceiver.NewFactory(), kafkareceiver.NewFactory())),
		Processors: must(otelcol.MakeFactoryMap(
			batchprocessor.NewFactory(), groupbyattrsprocessor.NewFactory(), transformprocessor.NewFactory(),
		)),
		Connectors: must(otelcol.MakeFactoryMap(countconnector.NewFactory())),
		Exporters:  must(otelcol.MakeFactoryMap(fileexporter.NewFactory())),
		// It spends nothing on metrics about itself.
		Telemetry: telemetry.NewFactory(func() component.Config { return &struct{}{} }),
	}
	settings := otelcol.CollectorSettings{
		BuildInfo: component.NewDefaultBuildInfo(),
		Factories: func() (otelcol.Factories, error) { return parts, nil },
	}
	settings.ConfigProviderSettings.ResolverSettings = confmap.ResolverSettings{
		DefaultScheme:     "file",
		ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory()},
	}
	must(otelcol.NewCommand(settings).ExecuteC())
}
