//! JSON schemas of the files that users write, derived from the types that read them.

use super::behaviour::{RawTest, RawTests};
use super::matrix_file::{RawMatrix, RawTool, RawToolchain, Scalar};
use super::source::Spanned;
use super::{Registry, revert_file, shim_file};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::borrow::Cow;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    /// matrix.toml
    Matrix,
    /// A file in shims/
    Shims,
    /// A file in shims/reverts/
    Reverts,
}

impl FileKind {
    /// Generates the schema in JSON Schema draft 7, which the editors' TOML plug-ins read.
    pub fn schema(self, hosts: Registry) -> Schema {
        let generator = SchemaSettings::draft07().into_generator();
        match self {
            Self::Matrix => with_host_keys(generator.into_root_schema_for::<RawMatrix>(), hosts),
            Self::Shims => generator.into_root_schema_for::<shim_file::RawFile>(),
            Self::Reverts => generator.into_root_schema_for::<revert_file::RawFile>(),
        }
    }
}

fn with_host_keys(mut matrix: Schema, hosts: Registry) -> Schema {
    let properties = matrix.pointer_mut("/definitions/Toolchain/properties").expect("a matrix has toolchains");
    for host in hosts {
        let values = if host.links_ir() { "a version, a path or `rustc`" } else { "a version or a path" };
        properties[host.profile().key] = optional_tool(&format!("The host: {values}.")).into();
    }
    matrix
}

/// One tool, or a list of them.
pub(super) fn tools(generator: &mut SchemaGenerator) -> Schema {
    let tool = generator.subschema_for::<RawTool>();
    json_schema!({ "anyOf": [tool, { "type": "array", "items": tool, "minItems": 1, "uniqueItems": true }] })
}

fn optional_tool(description: &str) -> Schema {
    json_schema!({ "description": description, "anyOf": [{ "$ref": "#/definitions/Tool" }, { "type": "null" }] })
}

impl JsonSchema for RawToolchain {
    fn schema_name() -> Cow<'static, str> {
        "Toolchain".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "name": { "type": "string" },
                "backend": optional_tool("The LLVM that emits PTX, if it is not the host's own."),
                "ptxas": { "description": "Replaces the matrix's.", "anyOf": [tools(generator), { "type": "null" }] },
            },
            "required": ["name"],
            "additionalProperties": false,
        })
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("Spanned<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"] })
    }
}

impl JsonSchema for RawTool {
    fn schema_name() -> Cow<'static, str> {
        "Tool".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let path = json_schema!({
            "type": "object",
            "properties": { "path": { "type": "string" } },
            "required": ["path"],
            "additionalProperties": false,
        });
        json_schema!({ "anyOf": [generator.subschema_for::<Scalar>(), path] })
    }
}

impl JsonSchema for RawTests {
    fn schema_name() -> Cow<'static, str> {
        "Tests".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<RawTest>(), generator.subschema_for::<Vec<RawTest>>()] })
    }
}
