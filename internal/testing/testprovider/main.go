// Command testprovider is the provider of Loam's own tests. It keeps a fake
// cloud in the folder $SIM_DIR. The name it runs under chooses its manner:
//
//	terraform-provider-sim     protocol 6
//	terraform-provider-sim5    protocol 5, and so without sim_nested
//	terraform-provider-simold  protocol 5 as the legacy SDK speaks it: its flag is set, it has
//	                           no capabilities, and it needs the schema call before any other
//
// Under each name the types start with sim_; schema.go describes them.
// With -debug it prints a setting for TF_REATTACH_PROVIDERS.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-mux/tf6to5server"
)

func main() {
	name := strings.TrimPrefix(filepath.Base(os.Args[0]), "terraform-provider-")
	name, _, _ = strings.Cut(strings.TrimSuffix(name, ".exe"), "_")
	if err := serve(name); err != nil {
		log.Fatal(err)
	}
}

func serve(name string) error {
	address := "registry.opentofu.org/hashicorp/" + name
	s := &server{legacy: name == "simold", protocol5: name == "sim5" || name == "simold", stopped: make(chan struct{})}
	sim := func() tfprotov6.ProviderServer { return s }
	if !s.protocol5 {
		if slices.Contains(os.Args, "-debug") {
			return tf6server.Serve(address, sim, tf6server.WithManagedDebug())
		}
		return tf6server.Serve(address, sim)
	}
	delete(resourceSchemas, "sim_nested") // Protocol 5 has no nested attributes.
	downgraded, err := tf6to5server.DowngradeServer(context.Background(), sim)
	if err != nil {
		return err
	}
	s.described.Store(false) // downgrading asked for the schema
	return tf5server.Serve(address, func() tfprotov5.ProviderServer { return server5{downgraded.(withStreams), !s.legacy} })
}

// withStreams adds the calls that are optional for a server.
type withStreams interface {
	tfprotov5.ProviderServer
	tfprotov5.ActionServer
	tfprotov5.ListResourceServer
}

// server5 puts back the capabilities that downgrading drops.
type server5 struct {
	withStreams
	modern bool
}

func (s server5) GetProviderSchema(ctx context.Context, req *tfprotov5.GetProviderSchemaRequest) (*tfprotov5.GetProviderSchemaResponse, error) {
	resp := must(s.withStreams.GetProviderSchema(ctx, req))
	resp.ServerCapabilities = &tfprotov5.ServerCapabilities{PlanDestroy: s.modern, GetProviderSchemaOptional: s.modern, MoveResourceState: s.modern}
	return resp, nil
}
