use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::problem::Result;

/// What the caller may do on this server.
#[derive(Serialize, ToSchema)]
struct Access<'a> {
    /// The token's name, as history gives it; `anonymous` on a server without tokens.
    #[schema(example = "admin")]
    name: &'a str,
    /// `read`, `member` or `write`.
    #[schema(example = "write")]
    role: &'static str,
    /// This server is a follower, which takes no write whatever the role.
    #[schema(example = false)]
    follower: bool,
}

/// See what your token may do
///
/// The role holds for every ring that the token covers, and `GET /v1/rings` lists those.
#[utoipa::path(
    get, path = "/v1/token", tag = "service", operation_id = "getToken", security(("token" = ["read"])),
    responses((status = 200, description = "The token's name and role.", body = Access)),
)]
pub async fn get_token(Call { app, account, token, .. }: Call<Reader>) -> Result<Response> {
    account.answer(&Access { name: token.name(), role: token.role().name(), follower: app.registry().is_err() })
}
