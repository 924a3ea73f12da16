//! The OpenAPI document: what the routes declare, plus what they all have in common.

use serde_json::{Value, json};
use utoipa::OpenApi;

use super::problem::{self, Problem};
use super::routes;
use crate::ring::{Accepts, Setting};

#[derive(OpenApi)]
#[openapi(
    info(title = "ringway", description = include_str!("introduction.md"), license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0")),
    components(schemas(Problem, crate::wire::Encoding, routes::lookups::NodeField)),
    tags(
        (name = "lookups", description = "Who owns a key."),
        (name = "rings", description = "Named rings and their settings."),
        (name = "nodes", description = "The members of a ring."),
        (name = "changes", description = "See what a change would move, and undo it."),
        (name = "handoffs", description = "Change a ring in phases, so that its data can move while it serves."),
        (name = "keys", description = "The keys that a ring remembers, for planning data migrations."),
        (name = "followers", description = "Replicas, sidecars and libraries, which answer from their own copies."),
        (name = "service", description = "Probes, metrics and the caller's token."),
    ),
)]
struct Outline;

/// The document that `/openapi.json` serves.
pub fn document() -> Value {
    let mut outline = Outline::openapi();
    outline.merge(routes::Documented::openapi());
    let mut document = serde_json::to_value(outline).unwrap_or_default();
    document["components"]["securitySchemes"] = json!({"token": {
        "type": "http",
        "scheme": "bearer",
        "description": "Needed once the server has any token. Each operation names the least role that may call it: read, member or write.",
    }});
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        item.as_object_mut().into_iter().flatten().for_each(|(_, operation)| complete(path, operation));
    }
    // These are parsed by hand, so no serde attribute tells utoipa that they refuse unknown fields.
    let schemas = &mut document["components"]["schemas"];
    for request in ["AssignRequest", "LookupBatchRequest", "LookupListBatchRequest", "RingInput"] {
        schemas[request]["additionalProperties"] = false.into();
    }
    add_settings(schemas);
    make_plain(&mut document);
    document
}

/// Gives a ring a field for each setting of any algorithm.
fn add_settings(schemas: &mut Value) {
    for setting in Setting::all() {
        let (name, description) = (setting.name, setting.description());
        let schema = match setting.accepts {
            Accepts::Whole { .. } => {
                json!({"type": "integer", "format": "int32", "minimum": 0, "description": description})
            }
            Accepts::Flag { .. } => json!({"type": "boolean", "description": description}),
            Accepts::Indexes { .. } => {
                json!({"type": "array", "items": {"type": "integer", "format": "int32"}, "description": description})
            }
            Accepts::OneOf(_) => {
                // Generated clients know the type of `hash` by this name.
                let type_name = if name == "hash" { "HashFunction" } else { "HashKey" };
                schemas[type_name] =
                    json!({"type": "string", "description": description, "enum": setting.all_choices()});
                json!({"$ref": format!("#/components/schemas/{type_name}")})
            }
        };
        for ring in ["Ring", "RingInput"] {
            schemas[ring]["properties"][name] = schema.clone();
        }
    }
}

fn complete(path: &str, operation: &mut Value) {
    // The example of adding a node needs one that the example ring lacks.
    let node = if operation["operationId"] == "putNode" { "cache-e" } else { "cache-a" };
    let path_parameters = [
        ("ring", "The ring's name: letters, digits and `._:/-`. In a URL built by hand, write `/` as `%2F`.", "cache"),
        match path.contains("/followers/") {
            true => ("id", "The follower's id.", "web-3-812-9f2c"),
            false => ("id", "The node's id. In a URL built by hand, percent-encode it.", node),
        },
    ];
    let used = path_parameters.into_iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}")));
    let declare = |(name, description, example)| json!({"name": name, "in": "path", "description": description, "required": true, "schema": {"type": "string"}, "example": example});
    let own = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = used.map(declare).chain(own).collect();

    let (takes_token, takes_body) = (!operation["security"].is_null(), !operation["requestBody"].is_null());
    let writes = takes_token && operation["security"][0]["token"][0] != "read";
    let common = [
        (takes_body, "400", "`malformed_json`, `malformed_request`: the body cannot be parsed."),
        (takes_token, "401", "`unauthorized`: the token is missing or not valid."),
        (
            takes_token,
            "403",
            "`forbidden`: the token's role or rings do not cover this. `cross_origin`: a web page called a server that has no tokens.",
        ),
        (path.contains("{ring}"), "404", "`ring_not_found`: there is no such ring."),
        (
            takes_token,
            "405",
            "`read_only`: this server is a follower, and the request needs more than a ring's present version.",
        ),
        (takes_body, "408", "`request_timeout`: the body came too slowly."),
        (takes_body, "413", "`request_too_large`: the body is over the limit."),
        (takes_body, "415", "`unsupported_encoding`: the body is compressed."),
        (
            takes_token,
            "422",
            "`invalid_input`, `limit_exceeded`: `detail` names the field and the fix. Nothing was changed.",
        ),
        (writes, "429", "`too_many_writes`: the queue of writes is full. Retry after `Retry-After` seconds."),
        (
            takes_token,
            "503",
            "`overloaded`, `not_ready`, `replica_behind`, `ring_unreadable`, `store_unavailable`. Repeating the request is safe.",
        ),
    ];
    let Some(responses) = operation["responses"].as_object_mut() else { return };
    for (_, status, description) in common.into_iter().filter(|(applies, ..)| *applies) {
        responses.entry(status).or_insert_with(|| json!({"description": description}));
    }
    responses.sort_keys();
    for (status, response) in responses {
        complete_response(status, response);
        if takes_token && status.as_str() < "400" {
            let description =
                "Present if the server's copy has not been confirmed for over 5 s: the seconds since it was.";
            response["headers"]["Ringway-Staleness"] =
                json!({"description": description, "schema": {"type": "integer"}});
        }
    }
}

fn complete_response(status: &str, response: &mut Value) {
    match status {
        "304" => response["headers"]["ETag"] = json!({"schema": {"type": "string"}}),
        "401" => {
            response["headers"]["WWW-Authenticate"] = json!({"description": "`Bearer`.", "schema": {"type": "string"}});
        }
        "429" | "503" => {
            response["headers"]["Retry-After"] =
                json!({"description": "How many seconds to wait.", "schema": {"type": "integer"}});
        }
        _ => {}
    }
    for (name, header) in response.get_mut("headers").and_then(Value::as_object_mut).into_iter().flatten() {
        header["required"] = true.into();
        if name == "ETag" && header["description"].is_null() {
            header["description"] = "Names the ring's version and content.".into();
        }
    }
    if status >= "400" {
        response["content"] = json!({problem::CONTENT_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
    }
}

/// Generators make awkward types of "or null", so what may be left out is not also nullable.
fn make_plain(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_plain),
        Value::Object(fields) => {
            let required = fields.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
            for (name, property) in fields.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
                if !required.iter().any(|required| required == name) {
                    drop_null(property);
                }
            }
            fields.get_mut("schema").map(drop_null);
            // An unsigned 32-bit number overflows a client's signed one.
            if let Some(format) = fields.get_mut("format").filter(|format| *format == "int32") {
                *format = "int64".into();
            }
            fields.values_mut().for_each(make_plain);
        }
        _ => {}
    }
}

fn drop_null(schema: &mut Value) {
    if let Some([plain, null]) = schema["type"].as_array().map(Vec::as_slice)
        && null == "null"
    {
        schema["type"] = plain.clone();
    } else if let Some(plain) =
        schema["oneOf"].as_array().and_then(|choices| choices.iter().find(|choice| choice["type"] != "null"))
    {
        *schema = plain.clone();
    }
}
